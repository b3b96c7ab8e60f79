"""Noisy synthesised speech as DTLN's first stage takes it, and the audio that its masks give."""

import io
import subprocess
import wave

import numpy as np

RATE, BLOCK, SHIFT = 16000, 512, 128
VOICES = ["en-us", "en-gb+f3", "en-us+m3", "en-gb-scotland", "en-us+f2", "en-gb+m7", "en-029+f4"]
SENTENCES = [
    "The ferry leaves at seven unless the fog is too thick to see the harbour wall.",
    "She bought five yellow peppers, a jar of olives and rather too much cheese.",
    "Nobody had oiled the gate, so every visitor was announced by a long squeal.",
    "Turn left after the bridge and follow the canal until you reach the old mill.",
    "A quiet engine is usually a healthy one, though this one has simply stopped.",
    "They measured the garden twice and still ordered the wrong length of fence.",
    "By the middle of June the river is shallow enough for children to wade across.",
    "Please leave your boots outside, as the floor was polished this morning.",
    "The choir rehearses on Thursdays in a room above the post office.",
    "His watch gains a minute each week, which he says keeps him punctual.",
    "Four crows sat on the roof and argued about a crust of bread.",
]


def spoken(text, voice):
    command = ["espeak-ng", "--stdout", "-v", voice, text]
    with wave.open(
        io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)
    ) as f:
        sound, rate = np.frombuffer(f.readframes(10**8), np.int16) / 32768, f.getframerate()
    length = len(sound) * RATE // rate
    return np.fft.irfft(np.fft.rfft(sound)[: length // 2 + 1], length) * length / len(sound)


def recording(seed, seconds, sentences, snr_db=5):
    """Clean speech, and the same with noise of a colour that the seed chooses."""
    rng, clean = np.random.default_rng(seed), np.zeros(0)
    while len(clean) < seconds * RATE:
        part = spoken(rng.choice(sentences), rng.choice(VOICES))
        clean = np.concatenate([clean, part * rng.uniform(0.3, 0.6)])
    clean = clean[: seconds * RATE]
    spectrum = np.fft.rfft(rng.standard_normal(len(clean)))
    noise = np.fft.irfft(spectrum / (np.arange(len(spectrum)) / seconds + 100) ** rng.uniform(0, 1))
    return clean, clean + noise * clean.std() / noise.std() * 10 ** (-snr_db / 20)


def spectra(sound):
    return np.fft.rfft(np.lib.stride_tricks.sliding_window_view(sound, BLOCK)[::SHIFT])


def frames(sound):
    return np.abs(spectra(sound)).astype(np.float32)[:, None, None]


def sdr_db(clean, noisy, masks):
    """Scale-invariant, since the model's second stage sets the level."""
    sound = np.zeros(len(noisy))
    for i, block in enumerate(np.fft.irfft(spectra(noisy) * masks.reshape(-1, BLOCK // 2 + 1))):
        sound[i * SHIFT : i * SHIFT + BLOCK] += block
    target = clean * (sound @ clean) / (clean @ clean)
    return 10 * np.log10(np.sum(target**2) / np.sum((sound - target) ** 2))
