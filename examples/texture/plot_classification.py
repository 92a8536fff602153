"""
A classification experiment
===========================

Compare the published chains with :class:`~sklearn_mrf.TextureFeatures` in one grid search. Tiles
of only 24 pixels a side make the task hard enough to tell them apart.
"""

import matplotlib.pyplot as plt
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_mrf import CAR2DFeatures, GaussianPyramid, GMRFFeatures, TextureFeatures
from sklearn_mrf.datasets import load_textures

# For your own images: textures = load_folder("path/to/class_folders")
textures = load_textures(size=24)
train, test, y_train, y_test = train_test_split(
    textures.images, textures.target, train_size=300, stratify=textures.target, random_state=0
)

steps = [("pyramid", GaussianPyramid(2)), ("features", CAR2DFeatures())]
model = Pipeline([*steps, ("scale", StandardScaler()), ("svm", SVC(C=10))])
grid = [
    {"features": [CAR2DFeatures(), GMRFFeatures()], "features__order": [1, 3]},
    {"pyramid": ["passthrough"], "features": [TextureFeatures()], "features__order": [2]},
]
search = GridSearchCV(model, grid).fit(train, y_train)
for chosen, score in zip(search.cv_results_["params"], search.cv_results_["mean_test_score"]):
    print(f"{score:6.1%}  {type(chosen['features']).__name__}, order {chosen['features__order']}")

ConfusionMatrixDisplay.from_estimator(search, test, y_test, display_labels=textures.target_names)
plt.title(f"{search.score(test, y_test):.1%} of the test tiles are right")
plt.show()
