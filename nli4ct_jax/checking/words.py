"""Words, folded so that a claim's meet a record's: whatever their spelling, number, or plain or clinical name."""

import functools
import re

_WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")
# As a reviewer may put it, and as records do.
_PLAIN_NAMES = {
    "fevers?": "pyrexia",
    "heart attacks?": "myocardial infarction",
    "heart": "cardiac",
    "strokes?": "cerebrovascular accident",
    "high blood pressure": "hypertension",
    "low blood pressure": "hypotension",
    "high blood sugar": "hyperglycaemia",
    "low blood sugar": "hypoglycaemia",
    "shortness of breath|breathlessness": "dyspnoea",
    "hair loss": "alopecia",
    "itch(?:ing|iness)?": "pruritus",
    "nosebleeds?": "epistaxis",
    "tiredness": "fatigue",
    "weakness": "asthenia",
    "faint(?:ed|ing)": "syncope",
    "bleed(?:s|ing)?": "haemorrhage",
    "swelling": "oedema",
    "joint pain": "arthralgia",
    "muscle pain": "myalgia",
    "(?:blood )?clots?": "thrombosis embolism",
    "kidneys?": "renal",
    "liver": "hepatic",
    "lungs?": "pulmonary",
    "seizures?": "convulsion",
    "died?|dead|mortality|fatal": "death",
    "survived?|lived?": "survival",
    "women|woman": "female",
    "men|man": "male",
    "side effects?|s?aes?": "adverse event",
    "saes?": "serious",
    "drop(?:ped)? ?outs?|withdr[ae]wn?|discontinued": "not completed withdrawal",
    "recruited|took part|sample size": "enrolled",
    "significant(?:ly)?": "p hazard ratio",
    "pfs": "progression free survival",
    "os": "overall survival",
    "orr": "objective response rate",
}


@functools.lru_cache(maxsize=1 << 16)
def fold(word: str) -> str:
    """So that "Diarrhoeas" is "diarrhea", and "randomised" is "randomized"."""
    word = re.sub("[ao]e(?=.)", "e", word.casefold())
    word = re.sub("(?<=...)our", "or", re.sub("(?<=[iy])z", "s", word))
    return re.sub("(?<=..[^siu])s$", "", re.sub("(?<=..)ies$", "y", word))


def written_words(text: str) -> list[str]:
    return _WORD.findall(text)


def words(text: str) -> list[str]:
    return [fold(word) for word in written_words(text)]


def spaced(text: str) -> str:
    """Its words between single spaces, so that `in` tells whether one text quotes another."""
    return f" {' '.join(words(text))} "


def clinical_names(text: str) -> list[tuple[str, str]]:
    """Each plain name in `text`, as it is written there, with what records call the same thing."""
    return [
        (found, clinical)
        for plain, clinical in _PLAIN_NAMES.items()
        for found in re.findall(rf"\b(?:{plain})\b", text, re.IGNORECASE)
    ]
