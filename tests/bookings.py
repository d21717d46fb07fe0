"""A small trace whose every answer can be worked out by hand, for the tests of the auditor's tools."""

import gwtrace

REPORT = """\
report_version: '1.0'
system: booking
boundary: {description: The booking service., modules: [air, rail, bus, gate, booker, memory], outside: []}
workspace: {description: The next steps., name: board}
producers: [air, rail, bus]
consumers: {booker: [tool_choice]}
selection: {description: The best score wins., policy: top_k}
capacity: {description: Two steps at a time., k: 1, capacity: 3}
persistence: {description: Until evicted.}
goals: {description: Fast or cheap.}
arbitration: {description: The booker chooses.}
termination: {description: Once booked.}
"""


def record_bookings(path):
    """Two turns of one thread. In run-1 a loser reaches the tool; run-2 is its task again, with W blanked."""
    with gwtrace.record(path) as recorder:
        about = {"system_version": "2.0", "thread": "chat", "task": "trip"}
        with recorder.run("booking", run_id="run-1", condition="control", **about) as run:
            board = run.workspace("board", k=1, capacity=2, policy="top_k")
            run.goal("fast")
            task = run.input("to Oslo", name="task", item="task")
            contest(board, ("air", "fly", 0.9), ("rail", "train", 0.5), inputs=[task])
            board.read("booker", function="tool_choice")
            contest(board, ("air", "taxi", 0.7), ("rail", "tram", 0.2), inputs=["fly"])
            run.goal("cheap")
            contest(board, ("rail", "sleeper", 0.8), ("air", "upgrade", 0.1), inputs=["taxi"], evict=["fly"])
            run.action("book", by="booker", inputs=["sleeper"])
            run.tool("book", by="booker", inputs=["upgrade"]).end()
            run.outcome("booked", 1.0)
        with recorder.run("booking", run_id="run-2", condition="blank", **about) as run:
            board = run.workspace("board", k=1, capacity=2, policy="top_k")
            board.restore("sleeper", by="memory", item="kept")
            board.current.intervene("blank")
            cycle = board.cycle()
            cycle.select([cycle.propose("bus", "coach", item="coach")], by="gate")
            cycle.commit(["coach"], by="gate")
            run.outcome("booked", 0.25)
            run.end("error", "timeout")
    return path


def contest(board, *offers, inputs, evict=()):
    """The first offer wins."""
    cycle = board.cycle()
    items = [
        cycle.propose(module, text, item=text, score=score, inputs=inputs) for module, text, score in offers
    ]
    cycle.select(items[:1], by="gate")
    cycle.commit(items[:1], evict, by="gate")
