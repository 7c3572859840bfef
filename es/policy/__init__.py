"""Networks: their parameter layout, and the back ends that run them."""
