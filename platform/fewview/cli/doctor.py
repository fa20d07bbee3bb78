"""`fewview doctor`"""

from dataclasses import asdict

import typer

from fewview.cli.app import Json, app, print_json


@app.command()
def doctor(as_json: Json = False) -> None:
    """Show versions, devices and back ends, and the fix for what is missing."""
    from fewview.cli.diagnosis import examine

    findings = examine()
    if as_json:
        print_json({"checks": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            print(f"{'ok' if finding.ok else 'missing':<9}{finding.name:<18}{finding.detail}")
    raise typer.Exit(0 if all(finding.ok or finding.optional for finding in findings) else 1)
