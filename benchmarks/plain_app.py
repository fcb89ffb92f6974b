"""The baseline for upload time: a typical app written with Streamlit, pandas and scikit-learn."""

import pandas as pd
import streamlit as st
from sklearn import metrics as sk

if file := st.file_uploader("Scores and labels"):
    frame = pd.read_csv(file)
    auc, average_precision = (
        sk.roc_auc_score(frame.label, frame.score),
        sk.average_precision_score(frame.label, frame.score),
    )
    threshold = st.slider("Threshold", frame.score.min(), frame.score.max(), frame.score.median())
    st.write(sk.confusion_matrix(frame.label, frame.score >= threshold))
    st.write(f"AUC {auc:.3f}, average precision {average_precision:.3f}")
