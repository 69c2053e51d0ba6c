"""HTML to PDF, with no way to read a file or an address."""

from threading import Lock

from daybreak.core.errors import DaybreakError

_LOCK = Lock()  # WeasyPrint and Pango make no promise of thread safety


def pdf_of(html: str) -> bytes:
    try:
        from weasyprint import HTML
        from weasyprint.urls import URLFetcher
    except OSError as error:
        raise DaybreakError(
            "PDFs need Pango, which did not load. On Debian or Ubuntu, install libpango-1.0-0 libpangoft2-1.0-0 "
            "libharfbuzz-subset0 and fonts-dejavu-core. On macOS, run `brew install pango`."
        ) from error

    with _LOCK:
        return bytes(HTML(string=html, url_fetcher=URLFetcher(allowed_protocols={"data"})).write_pdf())
