"""Reads back what `export` wrote as folders, COCO or YOLO. The export shares these conventions."""
