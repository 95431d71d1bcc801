#!/usr/bin/env python3
"""Classifies a photo with an ImageNet model: classify.py MODEL LABELS IMAGE"""

import sys

import ingot

model, labels, image = sys.argv[1:]
classifier = ingot.Classifier(ingot.Engine.open(model), "imagenet", labels)
for each in classifier.classify(image):
    print(f"{each.score:g} {each.label}")
