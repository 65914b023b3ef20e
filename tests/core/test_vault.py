import pytest

from core import vault

OLD, NEW = "old-key-" * 5, "new-key-" * 5
PLACE = ["value", "7", "https://mcp.example", "apiKey"]


@pytest.fixture(autouse=True)
def old_key(settings):
    settings.HUB_VAULT_KEYS = [OLD]


@pytest.mark.parametrize("secret", ["", "lin_api_0123456789", "pässwörd\n\x00"])
def test_a_secret_opens_for_its_place_and_never_looks_the_same(secret):
    sealed = vault.seal(secret, PLACE)

    assert vault.unseal(sealed, PLACE) == vault.unseal(memoryview(sealed), tuple(PLACE)) == secret
    assert sealed != vault.seal(secret, PLACE) and b"lin_api" not in sealed


@pytest.mark.parametrize(
    "place",
    [
        ["value", "7", "https://evil.example", "apiKey"],
        ["value", "7https://mcp.example", "", "apiKey"],
        ["value", '7", "https://mcp.example', "apiKey"],
        PLACE[:-1],
        PLACE[::-1],
    ],
)
def test_it_opens_for_no_other_place(place):
    with pytest.raises(vault.Unopenable, match="another place"):
        vault.unseal(vault.seal("secret", PLACE), place)


def test_no_byte_can_be_changed_or_cut_off():
    sealed = vault.seal("secret", PLACE)

    for at in range(len(sealed)):
        for damaged in (sealed[:at], sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]):
            with pytest.raises(vault.Unopenable):
                vault.unseal(damaged, PLACE)


def test_resealing_changes_the_key_and_keeps_the_place(settings):
    sealed = vault.seal("secret", PLACE)
    settings.HUB_VAULT_KEYS = [NEW, OLD]
    assert vault.unseal(sealed, PLACE) == "secret"
    moved = vault.resealed(sealed)

    settings.HUB_VAULT_KEYS = [NEW]
    assert vault.unseal(moved, PLACE) == "secret"
    with pytest.raises(vault.Unopenable, match="another place"):
        vault.unseal(moved, PLACE[:-1])
    with pytest.raises(vault.Unopenable, match="not in HUB_VAULT_KEYS"):
        vault.unseal(sealed, PLACE)
    settings.HUB_VAULT_KEYS = [OLD]
    with pytest.raises(vault.Unopenable, match="not in HUB_VAULT_KEYS"):
        vault.unseal(moved, PLACE)
