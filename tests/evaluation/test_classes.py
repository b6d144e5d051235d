import pytest

from leafjax.errors import LeafjaxError
from leafjax.evaluation.classes import match_classes

SPELLINGS = {
    "Tomato___Bacterial_spot": ["Tomato leaf bacterial spot", "Tomato_Bacterial_spot"],
    "Tomato___Early_blight": ["Tomato Early blight leaf", "early-blight"],
    "Tomato___Late_blight": ["Tomato leaf late blight", "LateBlight"],
    "Tomato___Leaf_Mold": ["Tomato mold leaf", "leaf mould"],
    "Tomato___Septoria_leaf_spot": ["Tomato Septoria leaf spot", "septoria"],
    "Tomato___Spider_mites Two-spotted_spider_mite": [
        "Tomato two spotted spider mites leaf",
        "Tomato_Spider_mites_Two_spotted_spider_mite",
    ],
    "Tomato___Target_Spot": ["Tomato__Target_Spot"],
    "Tomato___Tomato_Yellow_Leaf_Curl_Virus": [
        "Tomato leaf yellow virus",
        "Tomato__Tomato_YellowLeaf__Curl_Virus",
    ],
    "Tomato___Tomato_mosaic_virus": ["Tomato leaf mosaic virus"],
    "Tomato___healthy": ["Tomato leaf", "Healthy"],
}
KNOWN = list(SPELLINGS)


@pytest.mark.parametrize("name", KNOWN)
def test_the_usual_spellings_match(name):
    assert set(match_classes(SPELLINGS[name], KNOWN)) == {KNOWN.index(name)}


@pytest.mark.parametrize("stray", ["Potato___Late_blight", "powdery_mildew", "leaf"])
def test_a_class_that_matches_nothing_is_named(stray):
    with pytest.raises(LeafjaxError, match=f"matches '{stray}'"):
        match_classes(["Healthy", stray], KNOWN)


def test_a_map_pairs_other_names():
    assert match_classes(["sana"], KNOWN, [("sana", "healthy")]) == [9]
    with pytest.raises(LeafjaxError, match="Did you mean 'Tomato___healthy'"):
        match_classes(["sana"], KNOWN, [("sana", "Tomato___helthy")])
