"""A network plug-in: "network": "keras_net:build"."""

import keras
from keras import layers


def build(actions):
    return keras.Sequential(
        [
            keras.Input((84, 84, 4)),
            layers.Rescaling(1 / 255),
            layers.Conv2D(8, 8, strides=4, use_bias=False),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(4),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(actions),
            layers.BatchNormalization(),
        ]
    )
