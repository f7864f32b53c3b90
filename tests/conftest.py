"""Keeps tests, and the processes that they start, away from the user's cache and each other's."""

import os

os.environ["MINIMAXSYM_CACHE_DIR"] = ""
