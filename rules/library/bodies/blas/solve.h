// The primitive that solves A X = B for a triangular A.

void F(solve_primitive)(TAKES(a), TAKES(b)) {
  Matrix a = TAKEN(a), b = TAKEN(b);
  stop_if((a.form | b.form) & INVALID, UNKNOWN_OPTION);
  View sides[2];
  F(views_of)(b, sides);
  if (b.rows < 1 || b.columns < 1 || F(vanishes)(sides[0])) return;
  bool is_turned = a.form & TRANSPOSED, is_right = b.form & TRANSPOSED;
  char triangle = F(triangle)(a), diagonal = a.form & UNIT ? 'U' : 'N';
  if (F(width)(b) == 1)
    F(trsv_routine)(IN_COLUMNS AS_TRIANGLE(triangle), AS_OPERATION(is_turned ? 'T' : 'N'),
                    AS_DIAGONAL(diagonal), AS_INTEGER(a.rows), AS_ARRAY(a.data, a.distance),
                    AS_ARRAY(b.data, is_right ? b.distance : 1) OF_ONE_LETTER);
  else
    F(trsm_routine)(IN_COLUMNS AS_SIDE(is_right ? 'R' : 'L'), AS_TRIANGLE(triangle),
                    AS_OPERATION(is_turned != is_right ? 'T' : 'N'), AS_DIAGONAL(diagonal),
                    AS_INTEGER(b.rows), AS_INTEGER(b.columns), AS_SCALAR(1),
                    AS_ARRAY(a.data, a.distance), AS_ARRAY(b.data, b.distance) OF_ONE_LETTER);
}
