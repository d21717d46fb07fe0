"""The standard as data: JSON Schemas and conformance cases."""
