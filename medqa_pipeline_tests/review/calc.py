"""Edits a workbook in a running LibreOffice as a reviewer would. It is run by the Python that has LibreOffice's `uno`."""

import json
import sys
import time
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException


def given(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


def connected(pipe):
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", local)
    for _ in range(600):
        try:
            return resolver.resolve(f"uno:pipe,name={pipe};urp;StarOffice.ComponentContext")
        except NoConnectException:
            time.sleep(0.2)
    raise SystemExit("LibreOffice did not start")


def main(pipe, path, verdicts):
    context, url = connected(pipe), Path(path).as_uri()
    desktop, helper = (
        context.ServiceManager.createInstanceWithContext(f"com.sun.star.frame.{name}", context)
        for name in ("Desktop", "DispatchHelper")
    )
    book = desktop.loadComponentFromURL(url, "_blank", 0, ())
    for title in ("Keys", "Replies"):
        sheet = book.Sheets.getByName(title)
        # The toolbar's button, with the cursor in the first column.
        book.CurrentController.select(sheet.getCellByPosition(0, 1))
        helper.executeDispatch(book.CurrentController.Frame, ".uno:SortDescending", "", 0, ())
        head, *rows = sheet.getCellRangeByName("A1:K20").DataArray
        for n, row in enumerate(rows, 1):
            said = json.loads(verdicts).get(" ".join(row[head.index("Reply") if "Reply" in head else 0].split()), ())
            for name, text in zip(("Verdict", "Correct key"), said, strict=False):
                sheet.getCellByPosition(head.index(name), n).FormulaLocal = text
    book.storeToURL(url, given(FilterName="Calc MS Excel 2007 XML"))
    book.close(True)
    desktop.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
