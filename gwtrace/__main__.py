"""The command as a process of its own."""

import gc


def run() -> None:
    # Imports make many objects and no garbage. Searching them for it is a tenth of a short command's time.
    gc.set_threshold(50_000)
    from gwtrace.cli import main

    gc.freeze()
    main(prog_name="gwtrace")


if __name__ == "__main__":
    run()
