import os

from tapes import tape, verdicts  # noqa: F401

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
