// Includes the header TEMPLATE for each type of element: the real ones, and the complex ones too if
// WITH_COMPLEX is defined. P is the type's letter, T the type, and R the type of its parts.
#define IS_COMPLEX 0
#define IS_SINGLE 0
#define P d
#define T double
#define R double
#include TEMPLATE
#undef P
#undef T
#undef R
#undef IS_SINGLE

#define IS_SINGLE 1
#define P s
#define T float
#define R float
#include TEMPLATE
#undef P
#undef T
#undef R
#undef IS_SINGLE
#undef IS_COMPLEX

#ifdef WITH_COMPLEX
#define IS_COMPLEX 1
#define IS_SINGLE 0
#define P z
#define T double _Complex
#define R double
#include TEMPLATE
#undef P
#undef T
#undef R
#undef IS_SINGLE

#define IS_SINGLE 1
#define P c
#define T float _Complex
#define R float
#include TEMPLATE
#undef P
#undef T
#undef R
#undef IS_SINGLE
#undef IS_COMPLEX
#endif
