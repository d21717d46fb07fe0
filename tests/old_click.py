"""A pytest plugin for click 8.1, whose test runner mixes stderr into stdout unless told not to."""

from functools import partialmethod

from click.testing import CliRunner

CliRunner.__init__ = partialmethod(CliRunner.__init__, mix_stderr=False)
