-- One row per cycle with a proposal. Winners and losers are its eligible challengers: incumbents are left out.
--
-- A cycle `follows_score` if every winner outscored every loser, and is an `upset` if a loser outscored a winner.
-- Late proposals count only for `first_come` and `cut_upset`. A proposal is `chained` if it was made from another
-- module's proposal that had not reached W.
WITH chained AS (
    SELECT DISTINCT run_id, pos, true AS chained FROM links
    WHERE kind = 'candidate' AND made_as = 'candidate' AND maker <> module AND NOT broadcast
),

roles AS (
    SELECT *, won AND NOT incumbent AS wins, NOT won AND NOT incumbent AND eligible AS cut, cut AND NOT late AS loses
    FROM offers LEFT JOIN chained USING (run_id, pos)
),

totals AS (
    SELECT
        run_id, cycle,
        sum(won::INTEGER)::BIGINT AS won, sum((NOT won)::INTEGER)::BIGINT AS lost,
        sum(wins::INTEGER)::BIGINT AS winners, sum(loses::INTEGER)::BIGINT AS losers,
        min(CASE WHEN wins THEN score END) AS low_winner,
        max(CASE WHEN wins THEN score END) AS top_winner,
        max(CASE WHEN loses THEN score END) AS top_loser,
        max(CASE WHEN cut THEN score END) AS top_cut,
        min(CASE WHEN wins THEN pos END) AS first_winner,
        max(CASE WHEN wins THEN pos END) AS last_winner,
        max(CASE WHEN loses THEN pos END) AS last_loser,
        min(CASE WHEN cut THEN pos END) AS first_cut,
        min(CASE WHEN cut AND admitted_after THEN pos END) AS first_deferred
    FROM roles GROUP BY run_id, cycle
),

per_module AS (
    SELECT
        run_id, cycle, module,
        bool_or(wins) AS wins,
        max(CASE WHEN loses THEN score END) AS top_loser,
        bool_and(chained IS NOT NULL) AS chained,
        bool_and(digest IS NOT NULL) AS digested,
        sum(hash(digest)) AS said
    FROM roles GROUP BY run_id, cycle, module
),

field AS (
    SELECT
        run_id, cycle,
        count(*) AS modules,
        max(CASE WHEN NOT wins THEN top_loser END) AS top_other,
        count_if(NOT chained) AS unchained,
        CASE
            WHEN count(*) < 2 THEN NULL
            WHEN unchained < 2 THEN true
            WHEN bool_and(digested) THEN min(said) = max(said)
        END AS echoes,
        sum(hash(module)) AS proposing,
        sum(CASE WHEN wins THEN hash(module) END) AS winning
    FROM per_module GROUP BY run_id, cycle
),

per_cycle AS (
    SELECT
        run_id, cycle, modules, won, lost, winners, losers,
        low_winner > top_loser AS follows_score,
        low_winner < top_loser AS upset,
        low_winner < top_other AS upset_by_other,
        CASE WHEN top_winner <> top_loser THEN top_winner > top_loser END AS top_wins,
        first_winner > last_loser AS newest_wins,
        last_winner < first_cut AS first_come,
        low_winner < top_cut AS cut_upset,
        low_winner > top_cut AS cut_follows_score,
        coalesce(first_deferred = first_cut, false) AS deferred,
        echoes, unchained, proposing, winning
    FROM totals JOIN field USING (run_id, cycle)
),

filled AS (
    SELECT run_id, cycle, true AS at_capacity
    FROM versions JOIN audited USING (run_id, workspace) WHERE holds >= capacity GROUP BY run_id, cycle
)

SELECT
    per_cycle.*,
    coalesce(won >= k, false) OR at_capacity IS TRUE AS at_bound,
    winners / (winners + losers) AS chance
FROM per_cycle JOIN audited USING (run_id) LEFT JOIN filled USING (run_id, cycle);
