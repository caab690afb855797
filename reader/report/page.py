"""Puts the page together. All that comes from the data is JSON, which the scripts show as text."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources

import jinja2

from ..dataset import Dataset
from ..foreign.tfrecords import TFRecords
from .cases import Topic, topics_of
from .catalog import Catalog, Json
from .encoding import json_of
from .extremes import extremes_of, sizes_of
from .gallery import gallery_of
from .of_dataset import catalog_of_dataset
from .of_tfrecords import catalog_of_tfrecords
from .plots import balance_of, class_counts, features_of, plots_of, split_counts
from .survey import survey_of

# So many of a finding's records are offered to the gallery, beyond the cases that are listed.
_MOST_MEMBERS = 500
_SCRIPTS = ("elements.js", "charts.js", "samples.js", "viewer.js", "gallery.js", "sections.js")


def render_report(data: Dataset | TFRecords, path: str) -> str:
    """The page as HTML. `path` is where `data` was opened from, for the code that it shows.

    Path("report.html").write_text(render_report(open_dataset("out"), "out"), "utf-8")
    """
    if isinstance(data, Dataset):
        content = _content(catalog_of_dataset(data))
    else:
        content = _content(catalog_of_tfrecords(data, path))
    files = resources.files(__package__)
    style = (files / "report.css").read_text("utf-8")
    script = "\n".join(['"use strict";', *((files / name).read_text("utf-8") for name in _SCRIPTS)])
    template: jinja2.Template = jinja2.Template((files / "report.html.jinja").read_text("utf-8"))
    return template.render(
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; "
        f"script-src '{_hash(script)}'; base-uri 'none'; form-action 'none'",
        content=json_of(content),
    )


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _content(catalog: Catalog) -> Json:
    survey, counts = survey_of(catalog), class_counts(catalog)
    sizes = sizes_of(catalog, survey)
    topics, extremes = topics_of(catalog, survey, counts), extremes_of(catalog, survey, sizes)
    wanted = [[case.records for case in topic.cases] for topic in topics]
    wanted += [[[n] for n in sorted(topic.members)[:_MOST_MEMBERS]] for topic in topics]
    wanted += [[[number] for number in each["records"]] for each in extremes]
    samples = gallery_of(catalog, wanted, survey.windows)
    places = {number: place for place, number in enumerate(samples)}
    for each in extremes:
        pairs = zip(each.pop("records"), each.pop("notes"), strict=True)
        each["samples"] = [[places[number], note] for number, note in pairs if number in places]
    boxes = {box[4] for sample in samples.values() for box in sample.get("boxes", ())}
    return {
        "title": catalog.title,
        "about": catalog.about,
        "code": catalog.code,
        "records": len(catalog),
        "splits": list(split_counts(catalog).items()),
        "classCount": len(catalog.classes),
        "rejected": len(catalog.rejects),
        "classes": _names(catalog.classes, {n for e in samples.values() for n in e["labels"]}),
        "boxClasses": _names(catalog.box_classes, boxes),
        "soughtAlike": catalog.alike is not None
        or not any(role.is_picture for role in catalog.roles.values()),
        "topics": [_topic(catalog, topic, places) for topic in topics],
        "extremes": extremes,
        "balance": balance_of(catalog, counts),
        "plots": plots_of(catalog, survey, sizes),
        "history": catalog.history,
        "features": features_of(catalog, survey),
        "samples": list(samples.values()),
    }


def _names(names: Sequence[str], used: set[int]) -> dict[int, str]:
    return {number: names[number][:200] for number in sorted(used) if 0 <= number < len(names)}


def _topic(catalog: Catalog, topic: Topic, places: Mapping[int, int]) -> Json:
    """Records become places in the gallery. A case that found no room there keeps its key."""
    cases = []
    for text, records, absent in topic.cases:
        shown = [places[number] for number in records if number in places]
        if not shown and (topic.level == "copies" or not text):
            keys = ", ".join(catalog.keys[number] for number in records)[:400]
            text = f"{text}: {keys}" if text else keys
        cases.append({"text": text, "samples": shown, "absent": absent})
    members = sorted(place for number, place in places.items() if number in topic.members)
    return {**vars(topic), "cases": cases, "members": members, "records": len(topic.members)}
