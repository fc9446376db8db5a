"""An audit record in words."""

import json

from outfold.reports.wording import amount, span
from outfold.runs.audit import Audit


def describe(audit: Audit) -> list[str]:
    lines = [f"Created: {audit.created or 'not known, as the run has no audit record'}"]
    lines.append(f"Versions: {', '.join(f'{n} {v}' for n, v in audit.versions.items())}")
    lines += [f"Data: {file.name} ({file.option}), SHA-256 {file.sha256}" for file in audit.data]
    if audit.rows is not None:
        lines.append(f"Rows: {audit.rows:,}")
    options = (
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in audit.options.items()
        if value is not False and value not in ([], {})
    )
    lines.append(f"Options of {audit.kind}: {', '.join(options)}")
    if claim := audit.claimed:
        interval = f" (95% interval {span(claim.interval, 4)})" if claim.interval else ""
        lines.append(
            f"Claimed: {claim.metric} {amount(claim.score, 5)}{interval} for {claim.target}, "
            f"on {claim.rows:,} held-out rows"
        )
    return lines
