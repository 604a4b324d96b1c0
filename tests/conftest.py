import signal

import pytest

pytest.register_assert_rewrite("tests.runtime.helpers")

# A shell starts background jobs with Ctrl-C ignored, which the tests and their child processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
