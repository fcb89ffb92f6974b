"""Evaluate formulas in LibreOffice. This script runs on the system's Python, which has the `uno` module.

Its argument is the name of LibreOffice's pipe. Each line of standard input is a JSON request with `rows` and `formula`,
and each line of standard output is the JSON list of the formula's results.
"""

import contextlib
import json
import sys
import time

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.lang import DisposedException
from com.sun.star.sheet.FillDirection import TO_BOTTOM

STARTUP_TIMEOUT = 120  # seconds


def connect_to_desktop(pipe_name):
    local_context = uno.getComponentContext()
    resolver = local_context.ServiceManager.createInstanceWithContext(
        "com.sun.star.bridge.UnoUrlResolver", local_context
    )
    deadline = time.monotonic() + STARTUP_TIMEOUT
    while True:
        try:
            remote_context = resolver.resolve(f"uno:pipe,name={pipe_name};urp;StarOffice.ComponentContext")
            return remote_context.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", remote_context)
        except NoConnectException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def evaluate_formula(desktop, rows, formula):
    """Return the result of `formula` for each of `rows`, in a new spreadsheet on `desktop`.

    A cell is a number, text, None, or {"formula": ...} for a boolean or an error value.
    """
    document = desktop.loadComponentFromURL(
        "private:factory/scalc", "_blank", 0, (PropertyValue(Name="Hidden", Value=True),)
    )
    sheet, column_count = document.Sheets.getByIndex(0), len(rows[0])
    values = tuple(tuple("" if cell is None or isinstance(cell, dict) else cell for cell in row) for row in rows)
    sheet.getCellRangeByPosition(0, 1, column_count - 1, len(rows)).setDataArray(values)
    for row_index, row in enumerate(rows, 1):
        for column_index, cell in enumerate(row):
            if cell is None or isinstance(cell, dict):
                sheet.getCellByPosition(column_index, row_index).Formula = cell["formula"] if cell else ""
    sheet.getCellByPosition(column_count, 1).FormulaLocal = formula  # parsed as if typed, in the profile's locale
    formula_column = sheet.getCellRangeByPosition(column_count, 1, column_count, len(rows))
    formula_column.fillAuto(TO_BOTTOM, 1)
    document.calculateAll()
    results = [{None: "error value", "": None}.get(result, result) for (result,) in formula_column.getDataArray()]
    document.close(True)
    return results


if __name__ == "__main__":
    desktop = connect_to_desktop(sys.argv[1])
    try:
        for line in sys.stdin:
            print(json.dumps(evaluate_formula(desktop, **json.loads(line))), flush=True)
    finally:
        with contextlib.suppress(DisposedException):  # the connection may close before the reply
            desktop.terminate()
