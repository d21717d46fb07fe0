"""From the calls an agent makes to events in a journal."""
