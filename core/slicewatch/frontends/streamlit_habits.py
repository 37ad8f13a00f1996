"""Habits of Streamlit's that no setting changes. A browser test holds each change."""

import time

from streamlit import net_util
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.pages_manager import PagesManager

_SECONDS_TO_FETCH = 60


def change() -> None:
    # Seeing a folder named pages, it would greet a first deep link with "Page not found".
    PagesManager.uses_pages_directory = False
    # For a foreign origin, it would ask the network and the internet for this machine's address.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    _let_downloads_be_fetched()


def _let_downloads_be_fetched() -> None:
    """It drops a file that a click made within two draws, and progress draws all the time."""
    unused = MediaFileManager._get_inactive_file_ids
    since: dict[str, float] = {}

    def long_unused(manager: MediaFileManager) -> set[str]:
        now, found = time.monotonic(), unused(manager)
        for file in since.keys() - found:
            del since[file]
        return {file for file in found if now - since.setdefault(file, now) > _SECONDS_TO_FETCH}

    MediaFileManager._get_inactive_file_ids = long_unused  # type: ignore[method-assign, assignment]
