-- Title: the candidates are copies, or a chain, of each other
-- Cases: cycles in which several modules propose, with digests or with a chain in their `inputs`.
-- Next: give each `candidate` its content and its `inputs`.
SELECT run_id, 'echoes' AS measure, cycle, echoes AS hit FROM rounds;
