"""List the cases that warn: `python -m tests.oracle.list_warnings`."""

import json

from tests.oracle import AREAS, WARNINGS, Area

if __name__ == "__main__":
    lines = [
        f"{json.dumps(f'{name}: {case.python}')}: {json.dumps(sorted(kinds))}"
        for name in AREAS
        for case in dict.fromkeys(Area(name).module.CASES)
        if (kinds := Area(name).run(case)[1])
    ]
    WARNINGS.write_text("{\n" + ",\n".join(dict.fromkeys(lines)) + "\n}\n")
