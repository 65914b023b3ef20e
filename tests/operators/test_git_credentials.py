from plugins.git.credentials import authorizer
from plugins.models import GitCredential
from tests.support.hub import SECRET
from workspaces.models import Workspace

PREFIX = "https://127.0.0.2/acme"


def test_a_token_is_granted_to_workspaces_and_stays_with_its_prefix(hub, operator):
    def sent():
        return authorizer(Workspace.objects.get(name="acme").pk)(f"{PREFIX}/plugins")

    operator.add(GitCredential, prefix=PREFIX, token=SECRET, granted="nowhere")
    assert "nowhere" in operator.each(".field-granted .errorlist")[0] and SECRET not in operator.response.text

    hub.person("dev", "beta")
    operator.add(GitCredential, prefix=PREFIX, token=SECRET, granted="beta")
    credential = GitCredential.objects.get()
    assert sent() == ""
    operator.change(credential, granted="beta\r\nacme")
    assert sent().startswith("Basic ")

    assert "goes only where it was entered for" in operator.change(credential, prefix="https://127.0.0.3").words
    assert "Only a GitHub App" in operator.change(credential, granted="acme acme/web").words
    operator.ask_to_delete(credential).press("Delete")
    assert sent() == ""
