#pragma once

// Printed by tools/scripts/fit_polynomials.py. Polynomials start at the constant term.
// An error is that of the function which the polynomial serves, in exact arithmetic.

#include <cstdint>

namespace weft::codegen::math::coefficients {

// exp(r) = 1 + r P(r), with P on [-0.6932, 0.6932]
/// Error 1.0e-8.
inline constexpr double exp_wide_f32[] = {0x1p+0,        0x1.00000cp-1,  0x1.55552ep-3, 0x1.5549bap-5,
                                          0x1.111bcep-7, 0x1.71ce5cp-10, 0x1.9fd2d8p-13};
/// Error 6.6e-18.
inline constexpr double exp_wide_f64[] = {0x1.fffffffffffffp-1,  0x1.fffffffffffefp-2,  0x1.555555555560dp-3,
                                          0x1.5555555556d16p-5,  0x1.1111111106a22p-7,  0x1.6c16c16976ab3p-10,
                                          0x1.a01a01b0c57bbp-13, 0x1.a01a05cf2b4p-16,   0x1.71de2d97053cap-19,
                                          0x1.27e1a53c7c331p-22, 0x1.ae6cd72e6be24p-26, 0x1.2187a0484d387p-29,
                                          0x1.6026acb7fa88bp-33};

// exp(r) = 1 + r P(r), with P on [-0.3466, 0.3466]
/// Error 6.3e-8.
inline constexpr double exp_narrow_f32[] = {0x1.ffffeep-1, 0x1.fffdc2p-2, 0x1.555d3ep-3, 0x1.573b8p-5,
                                            0x1.0ebebp-7};
/// Error 2.8e-18.
inline constexpr double exp_narrow_f64[] = {0x1p+0,
                                            0x1.0000000000007p-1,
                                            0x1.55555555554d3p-3,
                                            0x1.55555555513p-5,
                                            0x1.1111111130697p-7,
                                            0x1.6c16c1825d54cp-10,
                                            0x1.a01a00ff69049p-13,
                                            0x1.a0199e17e279cp-16,
                                            0x1.71df7e6951a45p-19,
                                            0x1.28aa3cb80cbe1p-22,
                                            0x1.acfae85ec788p-26};

// exp(r) - 1 = r + r^2 P(r), with P on [-0.3467, 0.3467]
/// Error 1.4e-8.
inline constexpr double expm1_f32[] = {0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5, 0x1.12254cp-7,
                                       0x1.6b9c78p-10};
/// Error 2.8e-19.
inline constexpr double expm1_f64[] = {0x1p-1,
                                       0x1.5555555555559p-3,
                                       0x1.5555555555558p-5,
                                       0x1.111111110f6f7p-7,
                                       0x1.6c16c16c16d8bp-10,
                                       0x1.a01a01afa6dbbp-13,
                                       0x1.a01a019cf2a69p-16,
                                       0x1.71ddf91a89305p-19,
                                       0x1.27e4fb28b4b9cp-22,
                                       0x1.af5d3f1eb4a7bp-26,
                                       0x1.1f35b4e6ee813p-29};

// (exp(2 r) - 1) / 2 = r + r^2 P(r), with P on [-0.1733, 0.1733]
/// Error 1.4e-8.
inline constexpr double half_expm1_f32[] = {0x1.fffffep-1, 0x1.5554b4p-1, 0x1.5556f2p-2, 0x1.12254p-3,
                                            0x1.6b9c5ap-5};
/// Error 2.8e-19.
inline constexpr double half_expm1_f64[] = {0x1p+0,
                                            0x1.5555555555559p-1,
                                            0x1.5555555555558p-2,
                                            0x1.111111110f6e9p-3,
                                            0x1.6c16c16c16a09p-5,
                                            0x1.a01a01afab32bp-7,
                                            0x1.a01a019e821fep-9,
                                            0x1.71ddf9159039ap-11,
                                            0x1.27e4f780a620bp-13,
                                            0x1.af5d3d8014eafp-16,
                                            0x1.1f3b5ae41d76ep-18};

// log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), with P on [0, 0.02944]
/// Error 8.1e-10.
inline constexpr double log_f32[] = {0x1.55557ap-1, 0x1.995edap-2, 0x1.31dff4p-2};
/// Error 1.2e-18.
inline constexpr double log_f64[] = {0x1.5555555555592p-1, 0x1.999999997ff56p-2, 0x1.24924941dc3cfp-2,
                                     0x1.c71c521928f21p-3, 0x1.74663bde6871p-3,  0x1.39a2049d69494p-3,
                                     0x1.2f02a36bb86a1p-3};

// log((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2), with P on [0, 0.02944]
/// Error 8.5e-12.
inline constexpr double precise_log_f32[] = {0x1.999ap-2, 0x1.245278p-2, 0x1.dfa3bcp-3};
/// Error 1.1e-20.
inline constexpr double precise_log_f64[] = {0x1.9999999999b2fp-2, 0x1.2492492457f39p-2, 0x1.c71c722d3e18ap-3,
                                             0x1.745ce9f0a7f3fp-3, 0x1.3b1ee9be402bep-3, 0x1.0f801cd8a76cap-3,
                                             0x1.0e40e6b6e39dfp-3};

// sin(r) = r + r^3 P(r^2), with P on [0, 0.64]
/// Error 4.6e-9.
inline constexpr double sin_f32[] = {-0x1.555544p-3, 0x1.1106aep-7, -0x1.990f92p-13};
/// Error 4.8e-18.
inline constexpr double sin_f64[] = {-0x1.5555555555545p-3, 0x1.111111110f26dp-7,   -0x1.a01a019b4e183p-13,
                                     0x1.71de34cce8cabp-19, -0x1.ae5ddfb8b0283p-26, 0x1.5d6bd7002841p-33};

// cos(r) = 1 + r^2 P(r^2), with P on [0, 0.64]
/// Error 1.5e-10.
inline constexpr double cos_f32[] = {-0x1p-1, 0x1.555548p-5, -0x1.6c0af4p-10, 0x1.999112p-16};
/// Error 7.5e-20.
inline constexpr double cos_f64[] = {-0x1p-1,
                                     0x1.5555555555548p-5,
                                     -0x1.6c16c16c149a8p-10,
                                     0x1.a01a019bef837p-16,
                                     -0x1.27e4f77ea3aa2p-22,
                                     0x1.1ee98ddb2d83ap-29,
                                     -0x1.8f7e384b1426ap-37};

// atan(q) = q + q^3 P(q^2), with P on [0, 1]
/// Error 1.7e-8.
inline constexpr double atan_f32[] = {-0x1.5554dcp-2, 0x1.9978fp-3,  -0x1.230accp-3, 0x1.b4e0fap-4,
                                      -0x1.3556bep-4, 0x1.61feaep-5, -0x1.0c2dccp-6, 0x1.7ed6b6p-9};
/// Error 4.6e-18.
inline constexpr double atan_f64[] = {
    -0x1.5555555555526p-2, 0x1.99999999955b8p-3,  -0x1.249249237f6a8p-3,  0x1.c71c717fd389ap-4,
    -0x1.745d11aeafb9fp-4, 0x1.3b13669c153e6p-4,  -0x1.110e512fef3d6p-4,  0x1.e1bba6866b0efp-5,
    -0x1.ae5e71db877b3p-5, 0x1.82dad02a0b697p-5,  -0x1.59a3e09e2f9b8p-5,  0x1.2c2e092d77d58p-5,
    -0x1.e9f8c3b966805p-6, 0x1.683ae816e17e3p-6,  -0x1.c78bb8e75fb8ep-7,  0x1.d7b2a5562503ep-8,
    -0x1.7a322d0907209p-9, 0x1.b3ef4ee7fad72p-11, -0x1.3f2b83a203377p-13, 0x1.bbdb09d676e72p-17};

// erf(a) = a + a P(a^2), with P on [0, 1]
/// Error 1.4e-17.
inline constexpr double erf_near_f64[] = {
    0x1.06eba8214db68p-3,  -0x1.812746b03799dp-2,  0x1.ce2f21a03f893p-4,  -0x1.b82ce311a818ep-6,
    0x1.565bccee8fb63p-8,  -0x1.c02daea7596e1p-11, 0x1.f9a294cf5ccedp-14, -0x1.f4c80b307bdf5p-17,
    0x1.b969b391e53efp-20, -0x1.5b80cc0247b9ap-23, 0x1.d38262baf8c3p-27,  -0x1.a10db22ab3991p-31};

// erfc(1 + t) = exp(P(t)), with P on [0, 5]
/// Error 7.2e-18.
inline constexpr double erf_far_f64[] = {
    -0x1.d97fbf27aa2a1p+0,  -0x1.51c9b0006c22cp+1,  -0x1.afabc11a2a51bp-1,  -0x1.5477f09a6accap-5,
    0x1.48c9d3994aed8p-7,   -0x1.033f5c489e00ap-9,  0x1.f1b0caff35a01p-13,  0x1.b923d17674e3bp-16,
    -0x1.c840dd84c3a9dp-16, 0x1.4456a134469cp-17,   -0x1.1d77ffb6a98c2p-19, 0x1.b05756e94a90fp-23,
    0x1.00c17ab258873p-24,  -0x1.24631bbd51dbbp-25, 0x1.2a658093b0681p-27,  -0x1.72528eb81a601p-30,
    0x1.0ca287122ed81p-33,  -0x1.5f5f3cb6a3c99p-38};

// erfc(a) = 2^(a P(a)), with P on [0, 4]
/// Error 3.0e-8.
inline constexpr double erfc_power_f32[] = {-0x1.a0beb2p+0, -0x1.d637eap-1,  -0x1.305602p-3, 0x1.d3f7ccp-6,
                                            -0x1.35c25p-10, -0x1.3c3f58p-10, 0x1.6c25bap-12, -0x1.0cb424p-15};

// erf(a) / erfc(a) = (a + a P(a)) / (1 + a Q(a)) up to a bound. Error 2.6e-8.
inline constexpr double erf_odds_bound = 3.92;
inline constexpr double erf_odds_p_f32[] = {0x1.06ebacp-3, -0x1.c0ced4p-3, 0x1.600cb2p-3,
                                            0x1.b338e4p-5, 0x1.5f8cecp-6,  0x1.1e1a2ep-10,
                                            0x1.0fb174p-7, -0x1.20ec64p-9, 0x1.1d7a28p-10};
inline constexpr double erf_odds_q_f32[] = {-0x1.52951cp+0, 0x1.68d552p-1, -0x1.83161cp-3, 0x1.a1b8fap-6,
                                            -0x1.6a88f2p-10};

// Constants as sums of three floats.
inline constexpr double ln2_f32[] = {0x1.62e43p-1, -0x1.05c61p-29, -0x1.950d88p-54};
inline constexpr double ln2_f64[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56, 0x1.7b57a079a1934p-111};
inline constexpr double half_pi_f32[] = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
inline constexpr double half_pi_f64[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                         -0x1.f1976b7ed8fbcp-110};
inline constexpr double two_thirds_f32[] = {0x1.555556p-1, -0x1.555556p-26, 0x1.555556p-51};
inline constexpr double two_thirds_f64[] = {0x1.5555555555555p-1, 0x1.5555555555555p-55,
                                            0x1.5555555555555p-109};

/// The binary digits of 2 / pi. The point follows the first word.
inline constexpr uint64_t two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

}  // namespace weft::codegen::math::coefficients
