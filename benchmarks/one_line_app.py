"""A minimal Streamlit app: the baseline for startup time."""

import streamlit as st

st.slider("Threshold")
