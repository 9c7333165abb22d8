name: napari-superpixel-crf
display_name: Superpixel CRF
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-superpixel-crf.localize
      title: Localize objects from painted strokes
      python_name: napari_superpixel_crf.plugin._qt.localize:LocalizeDock
    - id: napari-superpixel-crf.read
      title: Open an image or a scan with its channels and pixel size
      python_name: napari_superpixel_crf.plugin._contributions:get_reader
    - id: napari-superpixel-crf.write_labels
      title: Save labels as a compressed TIFF with their pixel size
      python_name: napari_superpixel_crf.plugin._contributions:write_layers
    - id: napari-superpixel-crf.immunohistochemistry
      title: Open the immunohistochemistry sample
      python_name: napari_superpixel_crf.plugin._contributions:immunohistochemistry
    - id: napari-superpixel-crf.synthetic_nuclei
      title: Open the synthetic nuclei sample
      python_name: napari_superpixel_crf.plugin._contributions:synthetic_nuclei
    - id: napari-superpixel-crf.thorax_phantom
      title: Open the synthetic thorax sample
      python_name: napari_superpixel_crf.plugin._contributions:thorax_phantom
    - id: napari-superpixel-crf.spcm
      title: Describe and classify texture by superpixel co-occurrence
      python_name: napari_superpixel_crf.plugin._qt.spcm:SpcmDock
    - id: napari-superpixel-crf.tissue
      title: Map tissue classes from painted regions
      python_name: napari_superpixel_crf.plugin._qt.tissue:TissueDock
    - id: napari-superpixel-crf.lesions
      title: Find PET-CT studies with similar lesions
      python_name: napari_superpixel_crf.plugin._qt.lesions:LesionsDock
  widgets:
    - command: napari-superpixel-crf.localize
      display_name: Localize
    - command: napari-superpixel-crf.tissue
      display_name: Tissue map
    - command: napari-superpixel-crf.spcm
      display_name: SPCM
    - command: napari-superpixel-crf.lesions
      display_name: Lesions
  readers:
    - command: napari-superpixel-crf.read
      # Not PNG, JPEG or BMP: they have no pixel size to keep, and napari would ask which reader to use.
      filename_patterns: ["*.tif", "*.tiff", "*.btf", "*.tf2", "*.tf8", "*.ptif", "*.ptiff", "*.lsm", "*.stk", "*.gel",
                          "*.pcoraw", "*.svs", "*.avs", "*.ndpi", "*.qptiff", "*.qpi", "*.scn", "*.bif", "*.zif",
                          "*.zarr", "*.czi", "*.nd2", "*.lif", "*.nii", "*.nii.gz", "*.nrrd", "*.dcm"]
      accepts_directories: true
  writers:
    - command: napari-superpixel-crf.write_labels
      display_name: Calibrated labels
      # The second type, and having no longer ending than .tif, keep napari's own writer the default.
      layer_types: [labels, "surface?"]
      filename_extensions: [.tif, .tiff, .ome.zarr]
  sample_data:
    - key: immunohistochemistry
      display_name: Immunohistochemistry, with strokes
      command: napari-superpixel-crf.immunohistochemistry
    - key: synthetic_nuclei
      display_name: Synthetic nuclei, with strokes
      command: napari-superpixel-crf.synthetic_nuclei
    - key: thorax_phantom
      display_name: Synthetic thorax PET-CT, with strokes
      command: napari-superpixel-crf.thorax_phantom
