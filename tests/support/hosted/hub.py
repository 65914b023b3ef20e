"""Adds, approves and installs hosted servers on the test Hub. `fields` are those of the API's `hosted` object."""

from core.changes import change
from core.models import Job
from formats.hosted.runner_api import Resolution
from installations.upgrades.confirming import confirm
from installations.upgrades.previews import preview
from packages.hosted.drafts import apply_resolution, draft_from_hosted
from packages.hosted.locks import lock_of
from packages.models import Draft

PROBE = {"name": "Probe", "registry": "npm", "package": "probe", "version": "1.0.0"}
PROBE_ID = "hub:probe"
_RESOLVED_BY = ("registry", "package", "version", "command", "extras", "requirements")
_resolutions = {}


def hosted_draft(person, server=None, **fields):
    """Through the API, and so through the runner. Returns the Draft once it has been read."""
    return person.settled(person.post("drafts/", {"hosted": PROBE | fields, "server": server}))


def only_draft(person):
    """The one Draft that a page has made, once it has been read."""
    return person.settled(person.get(f"drafts/{Draft.objects.get().pk}/"))


def add_hosted(person, **fields):
    """Returns the new server. The runner resolves each package and version only once in a test process."""
    hosted = PROBE | fields
    key = repr([hosted.get(name) for name in _RESOLVED_BY])
    if key not in _resolutions:
        draft = hosted_draft(person, **fields)
        assert draft["state"] == "ready", draft["problems"]
        definition = Draft.objects.get(pk=draft["id"]).package().definition
        _resolutions[key] = Resolution(definition.program, lock_of(definition.program), **vars(definition.about))
        return person.confirm(draft)
    with change():
        draft = resolved_as(draft_from_hosted(hosted, actor=person.user), _resolutions[key])
        server = confirmed(draft, person.user)
    return person.get(f"servers/{server.pk}/")


def resolved_as(draft, resolution):
    """Reads the row of a Draft as if the runner had answered with this Resolution."""
    Job.objects.filter(name=Draft.READ_JOB, arguments__draft_id=str(draft.pk)).delete()
    if draft.state == Draft.State.READING:
        apply_resolution(draft, resolution)
    draft.refresh_from_db()
    return draft


def confirmed(draft, user):
    return confirm(draft, fingerprint=preview(draft, user).fingerprint, actor=user)


def approve_hosted(operator, server):
    """Approves the server's build, and releases all its secrets. Returns the Endpoint."""
    release = [secret["key"] for secret in server["hosted"]["secrets"]]
    return operator.post(f"servers/{server['id']}/approve/", {"digest": server["digest"], "release": release})


def set_up_hosted(hub, values=None, installation=None, **fields):
    """Returns the Installation once it is ready. `installation` has more of its fields."""
    server = add_hosted(hub, **fields)
    hub.endpoint = f"endpoints/{approve_hosted(hub, server)['id']}/"
    own = {"server": server["id"], "name": server["display_name"], "values": values or {}}
    installed = hub.install(**own | (installation or {}))
    hub.wait_until(installed)
    return installed
