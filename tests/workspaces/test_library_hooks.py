"""The private methods of Django and allauth that signing in relies on."""

import inspect

import pytest
from allauth.account.adapter import DefaultAccountAdapter
from django.contrib.auth.base_user import AbstractBaseUser


@pytest.mark.parametrize(
    ("owner", "hook", "caller"),
    [
        (AbstractBaseUser, "_get_session_auth_hash", "get_session_auth_hash"),
        (AbstractBaseUser, "_get_session_auth_hash", "get_session_auth_fallback_hash"),
        (DefaultAccountAdapter, "_get_login_attempts_cache_key", "pre_authenticate"),
        (DefaultAccountAdapter, "_get_login_attempts_cache_key", "_delete_login_attempts_cached_email"),
    ],
)
def test_the_library_still_calls_the_method_that_we_override(owner, hook, caller):
    assert f"self.{hook}(" in inspect.getsource(getattr(owner, caller))
