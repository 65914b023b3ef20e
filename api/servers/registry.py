"""The API for searching the MCP Registry."""

from __future__ import annotations

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from api.common.base import Resource, StrictSerializer, optional_text, text_list
from packages.models import Server
from packages.registry.search import Result, search_registry


class UrlVariableSerializer(StrictSerializer):
    name = serializers.CharField()
    description = serializers.CharField()
    default = serializers.CharField()
    choices = text_list()


class PackageInputSerializer(UrlVariableSerializer):
    is_secret = serializers.BooleanField()
    is_required = serializers.BooleanField()


class ListedPackageSerializer(StrictSerializer):
    registry = serializers.CharField(help_text="npm or pypi.")
    package = serializers.CharField()
    version = serializers.CharField()
    inputs = PackageInputSerializer(many=True, help_text="The settings and secrets that its publisher leaves open.")


class ListingSerializer(StrictSerializer):
    name = serializers.CharField(source="listing.name")
    version = serializers.CharField(source="listing.version")
    title = serializers.CharField(source="listing.title")
    description = serializers.CharField(source="listing.description")
    status = serializers.CharField(source="listing.status", help_text="active or deprecated.")
    publisher = serializers.CharField(source="listing.publisher", help_text="The namespace that they proved theirs.")
    publisher_label = serializers.CharField(source="listing.publisher_label")
    url = serializers.CharField(source="listing.remote.url", allow_null=True)
    variables = UrlVariableSerializer(source="listing.remote.variables", many=True, default=list)
    packages = ListedPackageSerializer(source="listing.hostable", many=True, help_text="Those that the Hub can host.")
    problem = serializers.SerializerMethodField(help_text="Why the Hub can't add it, if it can't.")
    server = serializers.CharField(
        source="added_as", allow_null=True, help_text="This Hub's, at that URL or of such a package."
    )

    def get_problem(self, result: Result) -> str | None:
        return result.listing.obstacle or None


class ListingPageSerializer(StrictSerializer):
    results = ListingSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class SearchSerializer(StrictSerializer):
    search = optional_text()


class Registry(Resource):
    serializer_class = ListingPageSerializer
    queryset = Server.objects.none()

    @extend_schema(parameters=[SearchSerializer, OpenApiParameter("cursor")])
    def search(self, request: Request) -> Response:
        text = self.query(SearchSerializer).get("search", "")
        found = search_registry(text, request.query_params.get("cursor", ""), actor=self.user)
        after = found.next_cursor and replace_query_param(request.build_absolute_uri(), "cursor", found.next_cursor)
        return self.object_response({"results": found.results, "next": after or None})
