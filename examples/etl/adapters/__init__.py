"""An adapter per source: the only code that knows how its pages are laid out."""

from etl.adapters import elements, masses

SOURCES = {source.name: source for source in (elements.SOURCE, masses.SOURCE)}
