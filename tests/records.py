"""A fictional registry record, with the traps of real ones."""

import json

from support import ROOT

EXAMPLE = ROOT / "nli4ct_jax" / "web" / "static"
ID = "NCT00000001"
CRITERIA = "Inclusion Criteria:\n\n* Age ≥ 18\n  1. ANC \\> 1.5 x 10\\^9\n\nExclusion Criteria:\n\n- Pregnancy"


def cells(prefix, *values, key="value"):
    return [{"groupId": f"{prefix}00{i}", key: value} for i, value in enumerate(values) if value is not None]


def groups(prefix, *titles):
    return [{"id": f"{prefix}00{i}", "title": title} for i, title in enumerate(titles)]


def event(term, placebo, drug, system="Gastrointestinal disorders"):
    stats = [
        cell | {"numAtRisk": size}
        for cell, size in zip(cells("EG", placebo, drug, key="numAffected"), (40, 50), strict=True)
    ]
    return {"term": term, "organSystem": system, "stats": stats}


def study(nct_id=ID, filler=0):
    """Its events list placebo first, and its primary outcome is not its first. `filler` adds so many other events."""
    survival = {
        "type": "PRIMARY",
        "title": "Overall Survival",
        "timeFrame": "Up to 3 years",
        "paramType": "MEDIAN",
        "dispersionType": "95% Confidence Interval",
        "unitOfMeasure": "months",
        "groups": groups("OG", "Zorvatinib", "Placebo"),
        "denoms": [{"units": "Participants", "counts": cells("OG", "50", "40")}],
        "classes": [{"categories": [{"measurements": [
            {"groupId": "OG001", "value": "9.5", "lowerLimit": "7", "upperLimit": "NA", "comment": "Not reached"},
            {"groupId": "OG000", "value": "18.5", "lowerLimit": "15", "upperLimit": "23"},
        ]}]}],
        "analyses": [{
            "groupIds": ["OG000", "OG001"], "paramType": "Hazard Ratio (HR)", "paramValue": "0.61", "pValue": "<0.01",
            "ciPctValue": "95", "ciLowerLimit": "0.4", "ciUpperLimit": "0.9",
        }],
    }  # fmt: skip
    response = {
        "type": "SECONDARY",
        "title": "Response Rate",
        "timeFrame": "Week 12",
        "paramType": "NUMBER",
        "unitOfMeasure": "percent",
        "groups": groups("OG", "Marker Positive", "Arm B: Placebo"),
        "classes": [
            {"title": "Complete", "categories": [{"measurements": cells("OG", "12", None)}]},
            {"title": "Partial", "categories": [{"measurements": cells("OG", "30", "8")}]},
        ],
    }
    deaths = {"type": "Death", "reasons": cells("FG", "3", "1", key="numSubjects")}
    totals = [{"seriousNumAffected": 4, "seriousNumAtRisk": 40}, {"seriousNumAffected": 15, "seriousNumAtRisk": 50}]
    return {
        "hasResults": True,
        "protocolSection": {
            "identificationModule": {"nctId": nct_id, "briefTitle": "Zorvatinib in Lung Cancer"},
            "statusModule": {"lastUpdatePostDateStruct": {"date": "2024-05-06"}},
            "designModule": {"enrollmentInfo": {"count": 90, "type": "ACTUAL"}},
            "armsInterventionsModule": {
                "armGroups": [{"label": "Active", "type": "EXPERIMENTAL", "interventionNames": ["Drug: Zorvatinib"]}],
                "interventions": [{"type": "DRUG", "name": "Zorvatinib", "otherNames": ["ZV-12"]}],
            },
            "eligibilityModule": {
                "eligibilityCriteria": CRITERIA,
                "minimumAge": "18 Years",
                "sex": "ALL",
            },
        },
        "resultsSection": {
            "participantFlowModule": {
                "groups": groups("FG", "Placebo", "Zorvatinib"),
                "periods": [{"dropWithdraws": [deaths]}],
            },
            "outcomeMeasuresModule": {"outcomeMeasures": [response, survival]},
            "adverseEventsModule": {
                "frequencyThreshold": "5",
                "eventGroups": [a | b for a, b in zip(groups("EG", "Placebo", "zorvatinib"), totals, strict=True)],
                "seriousEvents": [event("Diarrhoea", 1, 6), event("Anaemia", 0, 2, "Blood disorders")],
                "otherEvents": [
                    *(event(f"Symptom {number} of the skin", 2, 3, "Body") for number in range(filler)),
                    event("Diarrhoea", 9, 31),
                ],
            },
        },
    }  # fmt: skip


def without_results(nct_id):
    return {"protocolSection": study(nct_id)["protocolSection"], "hasResults": False}


def saved(path, content):
    path.write_text(json.dumps(content))
    return path
