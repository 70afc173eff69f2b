"""Selective multiple imputation (Svahn and Sysoev 2022). Numbers refer to that paper."""
