"""The OpenAPI document as a page. FastAPI's own pages would load their scripts from the internet."""

from __future__ import annotations

import json
from collections.abc import Mapping
from html import escape
from typing import Any, Final

from f3nb.serving.http.replies import JSON

_STYLE: Final = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; font-family: ui-monospace, monospace }
h3 { font-size: 1rem; margin-bottom: .3rem }
pre { background: #8882; padding: .6rem; white-space: pre-wrap; border-radius: 4px }
table { border-collapse: collapse; width: 100% }
td { border-top: 1px solid #8884; padding: .25rem 1rem .25rem 0; vertical-align: top }
td:first-child { font-family: ui-monospace, monospace; width: 9.5rem }
"""


def docs_page(document: Mapping[str, Any]) -> str:
    schemas, title = document["components"]["schemas"], escape(document["info"]["title"])
    html = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>',
        f'<h1>{title}</h1><p>For tools and client generators, there is <a href="openapi.json">openapi.json</a>.</p>',
    ]
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            html.append(f"<h2>{method.upper()} {escape(path)}</h2>")
            html.append(f"<p>{escape(route['summary'])} {escape(route.get('description', ''))}</p>")
            html.append(_table({each["name"]: each for each in route.get("parameters", ())}))
            for heading, body in [("Body", route.get("requestBody")), ("Reply", route["responses"]["200"])]:
                if body and JSON in body["content"]:
                    schema = body["content"][JSON]["schema"]
                    for place, form in enumerate(schema.get("anyOf", [schema])):
                        html.append(_schema("Or" if place else heading, schemas[form["$ref"].rpartition("/")[2]]))
            html.append(f"<h3>Status</h3>{_table(route['responses'])}")
    html.append(f"<h2>Errors</h2>{_schema('Reply', schemas['Error'])}")
    return "\n".join(html)


def _schema(heading: str, schema: Mapping[str, Any]) -> str:
    return f"<h3>{heading}</h3>{_table(schema['properties'])}<pre>{escape(json.dumps(schema['examples'][0]))}</pre>"


def _table(entries: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [f"<tr><td>{escape(name)}<td>{escape(entry['description'])}" for name, entry in entries.items()]
    return f"<table>{''.join(rows)}</table>"
