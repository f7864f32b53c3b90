"""Rewriting the cells of an .xlsx file that calamine would lose, round or fail to convert.

Each function returns its argument itself if no cell changes, as for any other format.
"""

import io
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

from minimaxsym.tabular.grid import LayoutError
from minimaxsym.tabular.spellings import UNSAVED_FORMULA

ARCHIVE_ERRORS = (BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError, ParseError)
MAX_XML_BYTES = 2**31

# In these patterns, "~" stands for the sheet's namespace prefix. The first group of a cell's
# pattern is its attributes, and the second is its saved value.
_FORMULA = rb"<~f(?:\s[^>]*)?(?:/>|>[^<]*</~f>)\s*"
_FORMULA_CELL = rb"<~c\b([^>]*)>\s*" + _FORMULA + rb"(?:<~v\b[^>]*>\s*+([^<]*)(?:</~v>)?)?\s*</~c>"
_NUMBER_CELL = rb"<~c\b([^>]*)>\s*(?:" + _FORMULA + rb")?<~v>(%s)</~v>\s*</~c>"
_HUGE_NUMBER = rb"-?(?:\d{7,}+(?:\.\d*+)?|\d++(?:\.\d*+)?[eE]\+?\d++)"
_LONG_NUMBER = rb"[-+.\d]{16,}+(?:[eE][-+]?\d++)?|[-+.\d]++[eE][-+]?\d++"
_TYPE = re.compile(rb"""\st=["'](\w*)["']""")
_STYLE = re.compile(rb"""\ss=["'](\d+)["']""")
_MAX_DATE = 2_958_466  # the days up to the year 10000
_BUILTIN_DATE_FORMATS = set(map(str, [*range(14, 23), 45, 46, 47]))
# In a number format: literal text, a colour or locale, and every section after the first.
_FORMAT_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]|;.*')


def repair_cells(content: bytes) -> bytes:
    """Mark each formula that has no saved value, and turn each huge date or duration into text."""

    def repair_sheet(sheet: _SheetXml) -> None:
        sheet.mark_unsaved_formulas()
        sheet.replace_numbers(_HUGE_NUMBER, sheet.quote_huge_date)

    return _edit_sheets(content, repair_sheet)


def quote_long_numbers(content: bytes) -> bytes:
    """Turn each number that a float might not hold into text with the same digits."""

    def quote_sheet(sheet: _SheetXml) -> None:
        sheet.replace_numbers(_LONG_NUMBER, lambda cell: sheet.build_text_cell(cell[1], cell[2]))

    return _edit_sheets(content, quote_sheet)


@dataclass
class _SheetXml:
    xml: bytes
    prefix: bytes
    styles_xml: bytes
    is_stale: bool  # whether the workbook asks to be recalculated when it is opened

    def compile_pattern(self, pattern: bytes) -> re.Pattern[bytes]:
        return re.compile(pattern.replace(b"~", self.prefix))

    def build_text_cell(self, attributes: bytes, text: bytes) -> bytes:
        template = b'<~c%s t="str"><~v>%s</~v></~c>'.replace(b"~", self.prefix)
        return template % (_TYPE.sub(b"", attributes), text)

    def replace_numbers(self, number: bytes, replace: Callable[[re.Match[bytes]], bytes]) -> None:
        if self.compile_pattern(b"<~v>(?:%s)<" % number).search(self.xml):  # faster than the cell's
            self.xml = self.compile_pattern(_NUMBER_CELL % number).sub(replace, self.xml)

    @cached_property
    def date_styles(self) -> set[int]:
        """The indices of the cell styles that show a date or a duration."""
        root = fromstring(self.styles_xml)
        is_date = dict.fromkeys(_BUILTIN_DATE_FORMATS, True)
        for custom in root.iterfind("{*}numFmts/{*}numFmt"):
            code = _FORMAT_DECORATION.sub("", custom.get("formatCode", "").lower())
            is_date[custom.get("numFmtId", "")] = bool(re.search("[dmhys]", code))
        styles = enumerate(root.iterfind("{*}cellXfs/{*}xf"))
        return {index for index, style in styles if is_date.get(style.get("numFmtId", ""))}

    def quote_huge_date(self, cell: re.Match[bytes]) -> bytes:
        """Calamine would overflow on it, or return it as a number."""
        style = _STYLE.search(cell[1])
        if style and int(style[1]) in self.date_styles and abs(float(cell[2])) >= _MAX_DATE:
            return self.build_text_cell(cell[1], cell[2] + b" days")
        return cell[0]

    def mark_unsaved_formulas(self) -> None:
        if b"<%sf" % self.prefix not in self.xml:
            return
        formulas = self.compile_pattern(_FORMULA_CELL)
        # XlsxWriter saves 0 for every formula, and flags the workbook for recalculation.
        values = (cell[2] for cell in formulas.finditer(self.xml))
        all_unsaved = self.is_stale and all(value in (None, b"", b"0") for value in values)

        def mark_cell(cell: re.Match[bytes]) -> bytes:
            is_empty_text = cell[2] == b"" and _TYPE.findall(cell[1]) == [b"str"]
            if is_empty_text or (cell[2] and not all_unsaved):
                return cell[0]
            return self.build_text_cell(cell[1], UNSAVED_FORMULA.encode())

        self.xml = formulas.sub(mark_cell, self.xml)


def _edit_sheets(content: bytes, edit_sheet: Callable[[_SheetXml], None]) -> bytes:
    if not content.startswith(b"PK"):
        return content
    with ZipFile(io.BytesIO(content)) as archive:
        members = [m for m in archive.infolist() if m.filename.endswith((".xml", ".rels"))]
        if sum(member.file_size for member in members) > MAX_XML_BYTES:
            raise LayoutError(f"it expands to over {MAX_XML_BYTES:,} bytes. Save it as CSV.")
        parts = {member.filename: archive.read(member) for member in members}
    is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', parts.get("xl/workbook.xml", b""))
    styles_xml = parts.get("xl/styles.xml", b"<styleSheet/>")
    edited = {}
    for name, xml in parts.items():
        if root := re.search(rb"<(\w+:|)worksheet\b", xml[:1000]):
            edit_sheet(sheet := _SheetXml(xml, root[1], styles_xml, bool(is_stale)))
            if sheet.xml != xml:
                edited[name] = sheet.xml
    if not edited:
        return content
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, xml in (parts | edited).items():
            archive.writestr(name, xml)
    return buffer.getvalue()
