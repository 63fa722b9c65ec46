from experiments.audit.figure import main

main()
