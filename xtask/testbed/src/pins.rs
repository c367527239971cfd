//! The conda-forge packages that the programs come from, for linux-64.

pub(crate) const DEFAULT_KUBERNETES: &str = "1.34";

pub(crate) struct Pin {
    pub(crate) programs: &'static [&'static str],
    /// The minor version of Kubernetes, if the package is a part of it.
    pub(crate) kubernetes: Option<&'static str>,
    /// File names and SHA-256 digests: the program's package, then those of the libraries that it links.
    pub(crate) archives: &'static [(&'static str, &'static str)],
}

const NODE: &[(&str, &str)] =
    &[("kubernetes-node-1.34.3-h6950dcc_0.conda", "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16")];

pub(crate) const PINS: &[Pin] = &[
    Pin {
        programs: &["etcd"],
        kubernetes: None,
        archives: &[(
            "etcd-3.4.16-ha8f183a_0.tar.bz2",
            "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        )],
    },
    Pin {
        programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
        kubernetes: Some("1.34"),
        archives: &[(
            "kubernetes-server-1.34.3-h6950dcc_0.conda",
            "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        )],
    },
    Pin {
        programs: &["kubectl"],
        kubernetes: Some("1.34"),
        archives: &[(
            "kubernetes-client-1.34.3-h6950dcc_0.conda",
            "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        )],
    },
    Pin {
        programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
        kubernetes: Some("1.31"),
        archives: &[(
            "kubernetes-server-1.31.4-h6d84b8b_0.conda",
            "ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8",
        )],
    },
    Pin {
        programs: &["kubectl"],
        kubernetes: Some("1.31"),
        archives: &[(
            "kubernetes-client-1.31.4-h6d84b8b_0.conda",
            "88cc0f8eec6115f9139d5d30ebad3f3e1c67480bb327ace3e45e1853258b5a56",
        )],
    },
    // Only to upgrade from: 1.34 gives the same pod template another hash.
    Pin {
        programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
        kubernetes: Some("1.33"),
        archives: &[(
            "kubernetes-server-1.33.4-hc050d84_0.conda",
            "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
        )],
    },
    Pin { programs: &["kubelet", "kube-proxy"], kubernetes: Some("1.34"), archives: NODE },
    // It only writes files, which any of the servers can mirror.
    Pin { programs: &["kubeadm"], kubernetes: None, archives: NODE },
    Pin {
        programs: &["helm"],
        kubernetes: None,
        archives: &[(
            "kubernetes-helm-4.2.0-h519d9b9_0.conda",
            "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        )],
    },
    Pin {
        programs: &["helm@3"],
        kubernetes: None,
        archives: &[(
            "kubernetes-helm-3.19.0-h519d9b9_0.conda",
            "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
        )],
    },
    Pin {
        programs: &["kustomize"],
        kubernetes: None,
        archives: &[(
            "kustomize-5.8.1-ha8f183a_0.conda",
            "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856",
        )],
    },
    Pin {
        programs: &["sops"],
        kubernetes: None,
        archives: &[(
            "go-sops-3.13.1-hfc2019e_1.conda",
            "598feb84ead805c0e51c23eda80f109448a697752a54e98972ed2d0200d3e2a9",
        )],
    },
    Pin {
        programs: &["age-keygen"],
        kubernetes: None,
        archives: &[("age-1.3.1-hfc2019e_1.conda", "08a4c0253f8a5059fb501092eaf370378d881a885134876d7324774fa5cfbbec")],
    },
    Pin {
        programs: &["oras"],
        kubernetes: None,
        archives: &[(
            "oras-1.2.3-ha770c72_0.conda",
            "29a6081af527826232fa3c2cb7379279060c1ffd4088caba855cbc4961325ce1",
        )],
    },
    Pin {
        programs: &["crane"],
        kubernetes: None,
        archives: &[(
            "crane-0.21.6-hfc2019e_0.conda",
            "9ea6c7b64f5599813539a0c28f8a1359efe8fc05ac32fdc30793e0d5927d6ae9",
        )],
    },
    Pin {
        programs: &["sshd", "ssh", "ssh-keygen"],
        kubernetes: None,
        archives: &[
            ("openssh-10.5p1-hcbcca31_0.conda", "5a00c0b964c2701d10807d3e93b1ad4c6d67f1f6fff206cf4c3bc3022f54fbd5"),
            ("openssl-3.6.5-h781a0a9_0.conda", "9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c"),
            ("krb5-1.22.2-hbc21106_2.conda", "2a5c38c85e63df84c4e69ee71439841ce570d259ae3060627bb9a49a938d66f4"),
            ("keyutils-1.6.3-h7cc23a3_1.conda", "dd053c96dcb0dcfd59422aefea9d2fe937a190167f34fba7893ec1e10a7e8963"),
            ("libxcrypt-4.4.38-h280c20c_0.conda", "f7e9292dd219a6435bbb1223da9586c3e70d66d169c5a92f08db3f2127df04e9"),
            ("libzlib-1.3.2-h25fd6f3_3.conda", "eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736"),
        ],
    },
    Pin {
        programs: &["gpg", "gpg-agent"],
        kubernetes: None,
        archives: &[
            ("gnupg-2.5.18-hb3df253_1.conda", "583827febbd02b3d9672df9c218ed17cf5106d4a4dad4ff0f3b567026c4fe2ad"),
            ("libassuan-3.0.2-h5888daf_0.conda", "a89ee880e951cc9399606545cb9e6377c8f260fa40942b8486d82d64d3d34491"),
            (
                "libgcrypt-lib-1.12.1-hb03c661_0.conda",
                "7be98990d9659a3b152dd7d6dc4eb57a7d47d7267bf7067b6ab78c022e3da38f",
            ),
            ("libgpg-error-1.61-h54a6638_2.conda", "b69606451dfce168990dd40324e52daf981472511788d412ce78664760d3889f"),
            ("npth-1.8-h5888daf_0.conda", "da3af9708bbf0d459360f7c706d2550859560262c232a5b41a0715806ad7dafc"),
            ("libsqlite-3.54.1-h0737f62_100.conda", "107ba2f9134b45a6fdaf8d2485f432e3a643fdfaf711a325d0c9139b580b3523"),
            ("libiconv-1.18-h0cb94f2_3.conda", "f943117edb9cd4d9c61cc972eee5a34291dc55ea7a6e9e38da104995841cbcb6"),
            ("readline-8.3-hd6e31c0_1.conda", "01b3fe073a66e321970d09e04b388708f8cbdca5cdfbfcb7c9eeb470ad10383d"),
            ("ncurses-6.6-hdb14827_1.conda", "5d46557214ed184381dafe835b7c94a474a1c3b307a08a250b1ea4779b44ffb3"),
            ("bzip2-1.0.8-hda65f42_10.conda", "1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96"),
            ("libzlib-1.3.2-h25fd6f3_3.conda", "eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736"),
        ],
    },
    Pin {
        programs: &["cosign"],
        kubernetes: None,
        archives: &[(
            "cosign-3.0.4-ha1ccbab_0.conda",
            "047e710de2ebe65c847d811f9f9d8cc39fec1ecca160ef2d38522bd5e825793b",
        )],
    },
    Pin {
        programs: &["prometheus"],
        kubernetes: None,
        archives: &[(
            "prometheus-2.34.0-ha8f183a_0.tar.bz2",
            "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
        )],
    },
    Pin {
        programs: &["argocd"],
        kubernetes: None,
        archives: &[(
            "argocd-cli-3.4.3-ha770c72_0.conda",
            "168a21319ac98dd1275f133484d08936e771acf57e2de4f2eea80fae611d4fe4",
        )],
    },
    Pin {
        programs: &["redis-server"],
        kubernetes: None,
        archives: &[
            ("redis-server-8.8.0-h9a70dda_0.conda", "5b3e688329464e616cb933e24486ddb267390a742d37a4a72be98ddf586f51a7"),
            ("openssl-3.6.5-h781a0a9_0.conda", "9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c"),
        ],
    },
    Pin {
        programs: &["actionlint"],
        kubernetes: None,
        archives: &[(
            "actionlint-1.7.12-h8bc977c_0.conda",
            "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
        )],
    },
    Pin {
        programs: &["shellcheck"],
        kubernetes: None,
        archives: &[(
            "shellcheck-0.11.0-ha770c72_1.conda",
            "09335c4ce927c3c47ffbe4f13c18b21cc0bf7b661dba8f7caba699f9e9f26bf3",
        )],
    },
];
