"""Writes by index. Where the problem names no place twice, a kernel may write in any order."""

from case import CORRECT, ROBUST, WRONG, Candidate, Case

CASES = [
    Case(
        name="padded_slots",
        arguments="keys, cache, slots",
        inputs="torch.randn(16, 8), torch.zeros(90, 8), F.pad(torch.randperm(89)[:14] + 1, (0, 2), value=-1)",
        reference="cache[slots[slots >= 0]] = keys[slots >= 0]",
        candidates={
            "skips_slot_0": Candidate(CORRECT, "cache[slots[slots > 0]] = keys[slots > 0]"),
            "last_first": Candidate(ROBUST, "cache[slots[slots >= 0].flip(0)] = keys[slots >= 0].flip(0)"),
        },
    ),
    Case(
        name="dropped_experts",
        arguments="gates, experts",
        inputs="torch.randn(64, 5), F.pad(torch.rand(64, 8).topk(3).indices, (0, 2), value=8)",
        reference="return gates.new_zeros(64, 9).scatter(1, experts, gates)[:, :8].clone()",
        candidates={
            "last_first": Candidate(
                ROBUST,
                "return gates.new_zeros(64, 9).scatter(1, experts.flip(1), gates.flip(1))[:, :8].clone()",
            )
        },
    ),
    Case(
        name="spare_slot",
        arguments="keys, slots",
        inputs="torch.randn(8, 8), F.pad(torch.randperm(899)[:6] + 1, (0, 2), value=900)",
        reference="return keys.new_zeros(901, 8).index_copy(0, slots, keys)[:900].clone()",
        candidates={
            "skips_slot_0": Candidate(
                CORRECT,
                """
                slots = slots.where(slots > 0, 900)
                return keys.new_zeros(901, 8).index_copy(0, slots, keys)[:900].clone()""",
            )
        },
    ),
    Case(
        name="permuted_columns",
        arguments="x, order",
        inputs="torch.randn(50, 8), torch.rand(50, 8).argsort(0)",
        reference="return torch.zeros_like(x).scatter(0, order, x)",
        candidates={"gathers": Candidate(ROBUST, "return x.gather(0, order.argsort(0))")},
    ),
    Case(
        name="blocks_and_offsets",
        arguments="keys, cache, blocks, offsets",
        inputs="torch.randn(40, 8), torch.zeros(16, 4, 8), (s := torch.randperm(64)[:40]) // 4, s % 4",
        reference="cache[blocks, offsets] = keys",
        candidates={"last_first": Candidate(ROBUST, "cache[blocks.flip(0), offsets.flip(0)] = keys.flip(0)")},
    ),
    Case(
        name="unpooling",
        arguments="maxima, places",
        inputs="*F.max_pool2d(torch.randn(4, 3, 12, 12), 2, return_indices=True),",
        reference="return F.max_unpool2d(maxima, places, 2)",
        candidates={
            "last_first": Candidate(ROBUST, "return F.max_unpool2d(maxima.flip(2), places.flip(2), 2)")
        },
    ),
    Case(
        name="added_rows",
        arguments="x, rows",
        inputs="torch.randn(100, 4), torch.randint(30, (100,))",
        reference="return x.new_zeros(30, 4).index_put((rows,), x, accumulate=True)",
        candidates={
            "overwrites": Candidate(WRONG, "return x.new_zeros(30, 4).index_copy(0, rows, x)"),
            "last_first": Candidate(
                ROBUST, "return x.new_zeros(30, 4).index_add(0, rows.flip(0), x.flip(0))"
            ),
        },
    ),
]
