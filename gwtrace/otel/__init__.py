"""OpenTelemetry in and out: events as spans, and other conventions' spans as events."""
