"""Fetches and parses one page. It never retries: the runner does, within a bound."""

import ipaddress
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from etl import settings
from etl.errors import EtlError, LayoutError
from etl.model import Page, Source

MAX_BYTES = 1 << 20


def fetch_page(source: Source, number: int) -> Page:
    url = f"{settings.source_url()}/{source.name}/page-{number}.{source.extension}"
    try:
        page = source.parse(_download(url).decode("utf-8-sig"))
    except (LayoutError, UnicodeDecodeError) as error:
        raise LayoutError(f"the layout of {url} has changed: {error}") from error
    if page.number != number:
        raise EtlError(f"{url} holds page {page.number}, not page {number}")
    return page


def _download(url: str) -> bytes:
    try:
        # A proxy would look for a loopback address on its own machine.
        proxies = ProxyHandler({} if _is_loopback(url) else None)
        with build_opener(proxies).open(url, timeout=settings.timeout_seconds()) as response:
            body: bytes = response.read(MAX_BYTES + 1)
            promised = int(response.headers.get("Content-Length", 0))
    except HTTPError as error:
        raise EtlError(f"cannot fetch {url}: HTTP {error.code} {error.reason}") from error
    except URLError as error:
        raise EtlError(f"cannot fetch {url}: {error.reason}") from error
    except (OSError, HTTPException, ValueError) as error:
        raise EtlError(f"cannot fetch {url}: {error}") from error
    if len(body) > MAX_BYTES:
        raise EtlError(f"cannot fetch {url}: it is larger than {MAX_BYTES} bytes")
    if len(body) < promised:
        raise EtlError(f"cannot fetch {url}: cut off after {len(body)} of {promised} bytes")
    return body


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
