"""The private names that we lean on. If a library's next minor moves one, its test names it."""

from pkgutil import resolve_name

import pytest
from ruamel.yaml import YAML

from slicewatch.providers.litellm_hooks import litellm

STARLETTE = "streamlit.web.server.starlette"
LOGGING = "litellm.litellm_core_utils.litellm_logging:Logging"


@pytest.mark.parametrize(
    "name",
    [
        f"{STARLETTE}.starlette_server_config:USER_COOKIE_NAME",
        f"{STARLETTE}.starlette_websocket:_get_signed_cookie_with_chunks",
        "streamlit.net_util:get_external_ip",
        "streamlit.net_util:get_internal_ip",
        "streamlit.runtime.media_file_manager:MediaFileManager._get_inactive_file_ids",
        "streamlit.runtime.pages_manager:PagesManager.uses_pages_directory",
        "litellm.llms.custom_httpx.aiohttp_transport:LiteLLMAiohttpTransport.handle_async_request",
        f"{LOGGING}.claim_async_success_log",
        f"{LOGGING}.handle_sync_success_callbacks_for_async_calls",
        f"{LOGGING}.response_cost_calculator",
    ],
)
def test_the_library_still_has_it(name):
    owner, _, member = name.rpartition("." if "." in name.partition(":")[2] else ":")
    assert hasattr(resolve_name(owner), member)


def test_a_litellm_response_still_has_hidden_params():
    assert isinstance(litellm.ModelResponse()._hidden_params, dict)


def test_ruamel_still_keeps_the_width_of_a_number():
    assert YAML().load("0042")._width == 4
