"""Experiments on a live agent: hooks, suites of tasks, and reference agents to try them on."""

from gwtrace.probing.episode import Agent, Episode, Percept
from gwtrace.probing.hooks import GOAL_HOOKS, HOOKS, Hooks
from gwtrace.probing.tasks import Answer, Goal, Stimulus, Task

__all__ = [
    "GOAL_HOOKS",
    "HOOKS",
    "Agent",
    "Answer",
    "Episode",
    "Goal",
    "Hooks",
    "Percept",
    "Stimulus",
    "Task",
]
