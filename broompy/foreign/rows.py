"""The refusal of other data, for statsmodels' time series."""


def other_data(difference: str, *, can_predict: bool = True) -> ValueError:
    """Say that `data` is not what the model was fitted on."""
    return ValueError(
        f"`data` is not the frame that the model was fitted on: {difference}. Pass the original "
        f"frame{', or use `newdata=` to predict' if can_predict else ''}."
    )
