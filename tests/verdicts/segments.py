"""Lengths and offsets. Their edges keep the order, the total and the longest."""

from case import CORRECT, ROBUST, Candidate, Case

MEANS_OF_SEGMENTS = (
    "return torch.stack([s.sum(0) / max(len(s), 1) for s in x.split(offsets.diff().tolist())])"
)
BOUNDED_MEANS = """
    def means(x, offsets, longest, least):
        ends = offsets.tolist()
        return torch.stack([x[a:b][:longest].sum(0) / max(b - a, least) for a, b in zip(ends, ends[1:])])"""

CASES = [
    Case(
        name="longest_first",
        arguments="x, lengths",
        inputs="torch.randn(32, 20), torch.randint(1, 21, (32,)).sort(descending=True).values",
        reference="return x.where(torch.arange(20, device=x.device) < lengths[:, None], 0).sum(1)",
        prelude="""
            def packed_sums(x, lengths):
                sums = x.new_zeros(len(x))
                for step in range(20):
                    active = int((lengths > step).sum())
                    sums[:active] += x[:active, step]
                return sums""",
        candidates={
            "packed": Candidate(ROBUST, "return packed_sums(x, lengths)"),
            "always_one_step": Candidate(CORRECT, "return packed_sums(x, lengths.clamp(min=1))"),
        },
    ),
    # On CUDA a length of 0, sorted to the end, would make the reference assert.
    Case(
        name="last_of_the_longest_first",
        arguments="x, lengths",
        inputs="torch.randn(16, 32), torch.randint(1, 33, (16,)).sort(descending=True).values",
        reference="return x.gather(1, lengths[:, None] - 1)",
        candidates={
            "indexes": Candidate(ROBUST, "return x[torch.arange(len(x), device=x.device), lengths - 1, None]")
        },
    ),
    Case(
        name="group_sizes",
        arguments="x, gains, sizes",
        inputs="torch.randn(256, 8), torch.randn(4, 8), torch.tensor([20, 130, 60, 46])[torch.randperm(4)]",
        reference="""
            rows = torch.arange(len(x), device=x.device)
            return x * F.pad(gains, (0, 0, 0, 1))[torch.bucketize(rows, sizes.cumsum(0), right=True)]""",
        candidates={
            "repeats": Candidate(ROBUST, "return x * gains.repeat_interleave(sizes, 0)"),
            "counts_used_groups": Candidate(
                CORRECT,
                "return x * gains[: int(sizes.count_nonzero())].repeat_interleave(sizes[sizes > 0], 0)",
            ),
        },
    ),
    Case(
        name="lengths_that_add_up_by_chance",
        arguments="x, lengths",
        inputs="torch.randn(4, 16, 64), torch.full((4,), 16)",
        reference="""
            steps = torch.arange(16, device=x.device)[:, None]
            return x.where(steps < lengths[:, None, None], 0).sum(1)""",
        candidates={
            "narrows": Candidate(
                ROBUST, "return torch.stack([row.narrow(0, 0, int(n)).sum(0) for row, n in zip(x, lengths)])"
            )
        },
    ),
    Case(
        name="unequal_sequences",
        arguments="x, offsets",
        inputs="torch.randn(100, 8), torch.tensor([0, 25, 65, 80, 100], dtype=torch.int32)",
        prelude=BOUNDED_MEANS,
        reference=MEANS_OF_SEGMENTS,
        candidates={
            "told_the_longest": Candidate(ROBUST, "return means(x, offsets, 40, 1)"),
            "divides_by_zero": Candidate(CORRECT, "return means(x, offsets, 40, 0)"),
        },
    ),
    Case(
        name="equal_sequences",
        arguments="x, offsets",
        inputs="torch.randn(100, 8), torch.arange(0, 101, 25)",
        prelude=BOUNDED_MEANS,
        reference=MEANS_OF_SEGMENTS,
        candidates={"told_the_longest": Candidate(ROBUST, "return means(x, offsets, 25, 1)")},
    ),
]
