"""The API for the status of the runner of hosted servers."""

from __future__ import annotations

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import Resource, StrictSerializer
from packages.hosted.runner_status import runner_status
from packages.models import Server


class RunnerSerializer(StrictSerializer):
    problem = serializers.CharField(help_text="Why no hosted server can run, and what to do about it. Or empty.")
    registry_problems = serializers.DictField(child=serializers.CharField(), help_text="The same for npm or pypi.")
    node_version = serializers.CharField()
    python_version = serializers.CharField()
    running = serializers.IntegerField(help_text="How many servers' processes it has now.")
    max_running = serializers.IntegerField()


class Runner(Resource):
    serializer_class = RunnerSerializer
    queryset = Server.objects.none()

    def retrieve(self, request: Request) -> Response:
        return self.object_response(runner_status(actor=self.user))
