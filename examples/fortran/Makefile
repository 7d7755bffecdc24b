# make FC=gradalog-fortran && ./sensitivities
FFLAGS = -O2

sensitivities: main.o libconduction.a
	$(FC) $(FFLAGS) $^ -o $@

libconduction.a: materials.o rods.o
	$(AR) rcs $@ $^

%.o: %.f90
	$(FC) $(FFLAGS) -c $<

%.o: %.F90
	$(FC) $(FFLAGS) -DCELLS=8 -c $<

rods.o: materials.o
main.o: materials.o rods.o
