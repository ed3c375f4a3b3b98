#!/usr/bin/env python3
"""An advisor for `loopbench tune --advisor`: a round's JSON in, a suggestion out.

`loopbench schema advisor-input` and `loopbench schema suggestion` describe the two.
loopbench holds the answer to the stage and the guardrails before it uses it.
"""

import json
import sys
from typing import Any, NamedTuple

Json = dict[str, Any]


class Proposal(NamedTuple):
    p: float
    i: float
    d: float
    action: str
    why: str


def propose(report: Json) -> Proposal:
    # A language model's call would go here: send it `report` and the suggestion's schema, and
    # return the gains in its reply. If the call raises or is late, loopbench uses its own suggestion.
    p, i, d = (float(report["pid"][key]) for key in "pid")
    metrics, stage = report["metrics"], report["convergence"]["tuning_stage"]
    time_s = metrics["response_time_s"] or metrics["duration_s"]
    step = abs(metrics["step"] or 0.0)
    # An offset reads as overshoot on a step down; `rebound` is only what the response gave back.
    swings = (metrics["rebound"] or 0.0) > 0.01 * step

    if metrics["status"] == "OSCILLATING":
        return Proposal(0.6 * p, 0.6 * i, d, "DAMP_OSCILLATION", "It keeps swinging, so P and I fall")
    if stage == "p_exploration":
        if swings:
            return Proposal(0.7 * p, i, d, "REDUCE_OVERSHOOT", "P alone rings, so it falls")
        return Proposal(2.0 * p, i, d, "BOOST_RESPONSE", "P alone falls short, so it doubles")
    if i == 0.0:
        return Proposal(p, p / (4.0 * time_s), d, "REDUCE_STEADY_ERROR", "An offset remains, so I comes in")
    if stage == "d_damping":
        return Proposal(0.85 * p, 0.75 * i, d or p * time_s / 10.0, "REDUCE_OVERSHOOT", "It needs damping")
    if (metrics["overshoot"] or 0.0) > 1.0:
        return Proposal(p, 0.75 * i, d, "REDUCE_OVERSHOOT", "It overshoots, so I falls")
    return Proposal(p, 1.4 * i, d, "REDUCE_STEADY_ERROR", "The offset clears slowly, so I rises")


def main() -> None:
    report: Json = json.load(sys.stdin)
    if "pid" not in report:
        sys.exit("this advisor tunes only a PID")
    proposal = propose(report)
    failed = "; ".join(report["convergence"]["failed_rules"])
    suggestion = {
        "p": float(f"{proposal.p:.3g}"),
        "i": float(f"{proposal.i:.3g}"),
        "d": float(f"{proposal.d:.3g}"),
        "tuning_action": proposal.action,
        "status": "TUNING",
        "analysis_summary": f"{proposal.why}.",
        "thought_process": f"Stage {report['convergence']['tuning_stage']}: {failed}. {proposal.why}.",
    }
    json.dump(suggestion, sys.stdout, allow_nan=False)


if __name__ == "__main__":
    main()
