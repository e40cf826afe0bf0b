set(math_sources
  math/error_function.cpp math/exponential.cpp math/logarithm.cpp math/power.cpp math/quadrant.cpp
  math/remainder.cpp math/trigonometric.cpp emit/conversion.cpp)
