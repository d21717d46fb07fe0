-- The runs that a trace audit counts: whole, and untouched by an experimenter.
FROM subjects WHERE "natural" AND whole;
