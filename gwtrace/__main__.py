from gwtrace.cli import main

main(prog_name="gwtrace")
