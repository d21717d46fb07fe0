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

per_module AS (
    SELECT
        run_id, cycle, module,
        count(*) AS offered,
        count_if(won) AS won, count_if(NOT won) AS lost, count_if(wins) AS winners, count_if(loses) AS losers,
        min(CASE WHEN wins THEN score END) AS low_winner,
        max(CASE WHEN wins THEN score END) AS top_winner,
        max(CASE WHEN loses THEN score END) AS top_loser,
        max(CASE WHEN cut THEN score END) AS top_cut,
        min(CASE WHEN wins THEN pos END) AS first_winner,
        max(CASE WHEN wins THEN pos END) AS last_winner,
        max(CASE WHEN loses THEN pos END) AS last_loser,
        min(CASE WHEN cut THEN pos END) AS first_cut,
        min(CASE WHEN cut AND admitted_after THEN pos END) AS first_deferred,
        count(chained) = count(*) AS chained,
        count(digest) = count(*) AS digested,
        sum(hash(digest)) AS said
    FROM roles GROUP BY run_id, cycle, module
),

per_cycle AS (
    SELECT
        run_id, cycle,
        count(*) AS modules,
        sum(per_module.won)::BIGINT AS won, sum(per_module.lost)::BIGINT AS lost,
        sum(per_module.winners)::BIGINT AS winners, sum(per_module.losers)::BIGINT AS losers,
        min(low_winner) > max(top_loser) AS follows_score,
        min(low_winner) < max(top_loser) AS upset,
        min(low_winner) < max(CASE WHEN per_module.winners = 0 THEN top_loser END) AS upset_by_other,
        CASE WHEN max(top_winner) <> max(top_loser) THEN max(top_winner) > max(top_loser) END AS top_wins,
        min(first_winner) > max(last_loser) AS newest_wins,
        max(last_winner) < min(first_cut) AS first_come,
        min(low_winner) < max(top_cut) AS cut_upset,
        min(low_winner) > max(top_cut) AS cut_follows_score,
        coalesce(min(first_deferred) = min(first_cut), false) AS deferred,
        CASE
            WHEN count(*) < 2 THEN NULL
            WHEN count_if(NOT chained) < 2 THEN true
            WHEN bool_and(digested) THEN min(said) = max(said)
        END AS echoes,
        count_if(NOT chained) AS unchained,
        sum(hash(module)) AS proposing,
        sum(CASE WHEN per_module.winners > 0 THEN hash(module) END) AS winning
    FROM per_module GROUP BY run_id, cycle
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
