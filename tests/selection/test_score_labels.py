"""A score prints the labels of the response and its classes, and its frames keep their names."""

import nlreg as nl


def test_the_event_and_the_confusion_matrix_take_labels():
    credit = nl.datasets.load("credit")[:300]
    fit = nl.glm("Status ~ Seniority", credit, family="binomial")
    score = fit.score(credit, labels={"Status": ("Loan", {"good": "Repaid", "bad": "Default"})})
    printed = str(score).partition("Event:")[2]
    assert printed.split("\n")[0].strip() == "Loan = Repaid"
    assert "Observed Default Repaid" in " ".join(printed.split())
    assert "good" not in printed and "bad" not in printed
    assert list(score.tables["confusion"]["observed"]) == ["bad", "good"]
    assert list(score.confusion.columns) == ["bad", "good"]


def test_each_of_three_classes_takes_its_label():
    auto = nl.datasets.load("auto")
    auto["size"] = auto["cylinders"].map({3: "s", 4: "s", 5: "m", 6: "m", 8: "l"})
    fit = nl.glm("size ~ mpg", auto, family="multinomial")
    score = fit.score(auto, labels={"size": {"s": "Small"}})
    assert "Small" in str(score["classes"])
    assert list(score.tables["classes"]["class"]) == ["l", "m", "s"]
