from experiments.audit.figure import main

if __name__ == "__main__":
    main()
